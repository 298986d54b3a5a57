-- Fills, indexes, updates and queries a small shop.
CREATE TABLE customer(id INT PRIMARY KEY, name VARCHAR(40), region INT);
CREATE TABLE item(id INT PRIMARY KEY, title VARCHAR(40), price DECIMAL(9, 2));
CREATE TABLE sale(id INT PRIMARY KEY, customer INT REFERENCES customer, item INT REFERENCES item, amount INT, sold DATE);
INSERT INTO customer SELECT x, 'customer ' || MOD(x * 7919, 10007), MOD(x, 23) FROM SYSTEM_RANGE(0, 9999);
INSERT INTO item SELECT x, 'item ' || MOD(x * 31, 997), MOD(x * 137, 10000) / 100.0 FROM SYSTEM_RANGE(0, 1999);
INSERT INTO sale SELECT x, MOD(x * 613, 10000), MOD(x * 101, 2000), 1 + MOD(x, 9),
    DATEADD(DAY, MOD(x, 730), DATE '2020-01-01') FROM SYSTEM_RANGE(1, 100000);
CREATE INDEX ON sale(sold);
UPDATE sale SET amount = amount + 1 WHERE MOD(id, 5) = 0;
DELETE FROM sale WHERE MOD(id, 17) = 0;
SELECT region, COUNT(*), SUM(amount * price) FROM sale JOIN customer c ON customer = c.id JOIN item i ON item = i.id
    GROUP BY region ORDER BY region;
SELECT EXTRACT(MONTH FROM sold) m, COUNT(DISTINCT customer), AVG(amount) FROM sale GROUP BY m ORDER BY m;
SELECT name, total, RANK() OVER (ORDER BY total DESC)
    FROM (SELECT name, SUM(amount) total FROM sale JOIN customer c ON customer = c.id GROUP BY name)
    ORDER BY total DESC, name LIMIT 20;
SELECT COUNT(*) FROM customer c
    WHERE name LIKE '%7%' AND EXISTS (SELECT 1 FROM sale WHERE customer = c.id AND sold > DATE '2021-12-01');
