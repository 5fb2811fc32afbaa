create table accounts (id int primary key, branch int, balance int, filler char(84));
create index accounts_branch on accounts (branch);
create index accounts_balance on accounts (balance);
create table history (id bigint generated always as identity primary key, account int, delta int);
create index history_account on history (account, id);

insert into accounts select id, id / 1000, 0, '' from generate_series(1, :accounts) id;
vacuum analyze accounts;
