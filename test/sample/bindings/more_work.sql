SELECT rebuild('edited');
SELECT wait_for('edited');
