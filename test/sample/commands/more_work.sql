SELECT lock_state('balances', 'account-0'), forget('visit-2'), settle('2200-01-02Z');
