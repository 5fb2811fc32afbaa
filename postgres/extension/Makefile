# Builds the extension with PGXS. `cargo xtask server` sets the variables that are asked for here.
#
#   PG_CONFIG        pg_config of the patched server
#   HOST_LIBRARY     the static library of ../host
#   POLICY_INCLUDE   the folder of highkey_policy.h

MODULE_big = highkey
OBJS = highkey.o view.o counts.o
EXTENSION = highkey
DATA = highkey--0.1.sql
PGFILEDESC = "highkey - split policies for B-tree indexes"

PG_CONFIG ?= pg_config
POLICY_INCLUDE ?= ../../crates/policy/include
PG_CPPFLAGS = -I$(POLICY_INCLUDE)
PG_CFLAGS = -Werror
# The server makes a module's symbols global, so those of Rust are kept out of them.
SHLIB_LINK = $(HOST_LIBRARY) -Wl,--exclude-libs,ALL -Wl,--gc-sections -lpthread -ldl -lm

PGXS := $(shell $(PG_CONFIG) --pgxs)
include $(PGXS)
