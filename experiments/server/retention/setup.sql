create table readings (device text, tick bigint, expires int, value real);
create index readings_device on readings (device, tick);
create index readings_newest on readings (device, tick desc);
create index readings_tick on readings (tick);
create index readings_value on readings (value);
