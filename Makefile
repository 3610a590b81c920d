# make, make install and make installcheck work as for any PGXS extension.
# The targets in HARNESS_TARGETS install nothing into your server: see test/README.md.

PG_CONFIG ?= pg_config
HARNESS_TARGETS = test accept demo psql bench fuzz sanitize torture lint format dist deb distcheck \
	image imagecheck console screenshot screentimes

# These targets install PostgreSQL if need be, so they must not depend on PGXS.
ifneq ($(filter $(HARNESS_TARGETS),$(MAKECMDGOALS)),)

ifneq ($(filter-out $(HARNESS_TARGETS),$(MAKECMDGOALS)),)
$(error run "make $(filter-out $(HARNESS_TARGETS),$(MAKECMDGOALS))" as a separate command)
endif

export PG_CONFIG
.NOTPARALLEL:
.PHONY: $(HARNESS_TARGETS)
$(HARNESS_TARGETS):
	@exec bash test/harness/$@.sh

else

EXTENSION = event_store
MODULE_big = event_store
PGFILEDESC = "event_store - append-only streams, a change feed and projections"
version_in = $(shell sed -n "s/^default_version *= *'\(.*\)'/\1/p" $(1))
EXTENSION_VERSION := $(call version_in,$(EXTENSION).control)

OBJS = $(patsubst %.c,%.o,$(sort $(wildcard src/*.c src/*/*.c)))
PG_CPPFLAGS = -Isrc -DEVENT_STORE_VERSION='"$(EXTENSION_VERSION)"'
SHLIB_LINK = -lzstd

# The install script. A folder's SQL may use what the folders before it declare.
SQL_FOLDERS = core access log index archive types read append consumer model projection state \
	subscription timer audit lifecycle worker transfer admin
folder_sql = $(wildcard $(1)/schema.sql) \
	$(filter-out $(1)/schema.sql $(1)/views.sql,$(sort $(wildcard $(1)/*.sql))) \
	$(wildcard $(1)/views.sql)
SQL_LAST = src/access/privileges.sql
SQL_SOURCES = $(filter-out $(SQL_LAST),$(foreach folder,$(SQL_FOLDERS),$(call folder_sql,src/$(folder)))) $(SQL_LAST)
SCRIPT = $(EXTENSION)--$(EXTENSION_VERSION).sql

# The second extension, whose C is in the same library.
MESSAGE_DB_CONTROL = src/message_db/event_store_message_db.control
MESSAGE_DB_SOURCES = $(strip $(call folder_sql,src/message_db))
MESSAGE_DB_SCRIPT := event_store_message_db--$(call version_in,$(MESSAGE_DB_CONTROL)).sql

# The update scripts, which reuse those sources: see updates/README.md.
UPDATE = 0.1.0--$(EXTENSION_VERSION)
UPDATE_SCRIPT = $(EXTENSION)--$(UPDATE).sql
MESSAGE_DB_UPDATE_SCRIPT = event_store_message_db--$(UPDATE).sql
update_steps = $(sort $(wildcard updates/$(UPDATE)/$(1)*.sql))
UPDATE_SOURCES = updates/first.sql $(call update_steps,) $(filter-out $(SQL_LAST),$(SQL_SOURCES)) \
	$(call update_steps,after/) updates/last.sql
MESSAGE_DB_UPDATE_SOURCES = $(call update_steps,message_db/) $(MESSAGE_DB_SOURCES)

SQL_STRAYS = $(filter-out $(SQL_SOURCES) $(MESSAGE_DB_SOURCES),$(wildcard src/*/*.sql))
DATA = $(MESSAGE_DB_CONTROL)
DATA_built = $(SCRIPT) $(MESSAGE_DB_SCRIPT) $(UPDATE_SCRIPT) $(MESSAGE_DB_UPDATE_SCRIPT)

REGRESS := $(sort $(basename $(notdir $(wildcard sql/*.sql))))
ISOLATION := $(sort $(basename $(notdir $(wildcard test/isolation/specs/*.spec))))
ISOLATION_OPTS = --inputdir=test/isolation
ENCODING = UTF8
NO_LOCALE = 1
TAP_TESTS = 1
PROVE_TESTS = $(sort $(wildcard test/t/*.pl))

EXTRA_CLEAN = $(OBJS:.o=.d) .compile-flags .source-list results

# No bitcode: a function that JIT inlined could not link to the symbols that the library hides.
override with_llvm = no

PGXS := $(shell $(PG_CONFIG) --pgxs)
include $(PGXS)

# Last, to prevail over the flags that the server was built with.
override CFLAGS += -std=gnu23 -Wno-declaration-after-statement

# Export only what the server looks up, so that our names cannot collide with another library's.
ifneq ($(filter linux freebsd,$(PORTNAME)),)
SHLIB_LINK += -Wl,--version-script=src/exports.map
override CFLAGS += -fno-semantic-interposition
endif

PG_PROVE_FLAGS += -I test/lib

$(SCRIPT): $(SQL_SOURCES)
$(MESSAGE_DB_SCRIPT): $(MESSAGE_DB_SOURCES)
$(SCRIPT) $(MESSAGE_DB_SCRIPT): .source-list
	$(if $(SQL_STRAYS),$(error add the folder of $(SQL_STRAYS) to SQL_FOLDERS))
	printf '%s\n' '\echo Use "CREATE EXTENSION $(firstword $(subst --, ,$@))" to load this file. \quit' >$@.tmp
	for file in $(filter %.sql,$^); do printf '\n-- %s\n\n' $$file && cat $$file || exit; done >>$@.tmp
	mv $@.tmp $@

$(UPDATE_SCRIPT): $(UPDATE_SOURCES)
$(MESSAGE_DB_UPDATE_SCRIPT): $(MESSAGE_DB_UPDATE_SOURCES)
$(UPDATE_SCRIPT) $(MESSAGE_DB_UPDATE_SCRIPT): .source-list updates/reuse.pl updates/$(UPDATE)/already_run.txt
	printf '%s\n' '\echo Use "ALTER EXTENSION $(firstword $(subst --, ,$@)) UPDATE" to load this file. \quit' >$@.tmp
	perl updates/reuse.pl $(filter %.txt,$^) $(filter %.sql,$^) >>$@.tmp
	mv $@.tmp $@

$(OBJS): %.o: %.c .compile-flags
	$(CC) $(CFLAGS) $(CPPFLAGS) -MMD -MP -c -o $@ $<

$(shlib): .source-list src/exports.map
-include $(OBJS:.o=.d)

# Rewritten only when they differ, so that a new flag or a deleted file causes a rebuild.
.compile-flags: export CONTENT = $(CC) $(CFLAGS) $(CPPFLAGS)
.source-list: export CONTENT = $(OBJS) $(UPDATE_SOURCES) $(MESSAGE_DB_UPDATE_SOURCES)
.compile-flags .source-list: always
	@echo "$$CONTENT" | cmp -s - $@ || echo "$$CONTENT" >$@

.PHONY: always

endif
