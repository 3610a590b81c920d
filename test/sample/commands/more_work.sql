SELECT lock_state('balances', 'account-0'), forget('visit-2', everywhere => true), settle('2200-01-02Z');
