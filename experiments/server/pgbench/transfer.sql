-- Two thirds of the updates fall on the middle quarter of the accounts.
\set account random_gaussian(1, :accounts, 4.0)
\set delta random(-5000, 5000)
begin;
update accounts set balance = balance + :delta where id = :account;
select balance from accounts where id = :account;
insert into history (account, delta) values (:account, :delta);
commit;
