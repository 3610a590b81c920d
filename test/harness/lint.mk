# The build with warnings as errors, and clang-tidy on each file that changed since it last passed.

PG_CFLAGS = -Werror -Wextra -Wshadow=local -Wundef -Wstrict-prototypes -Wold-style-definition \
	-Wduplicated-cond -Wlogical-op \
	-Wno-unused-parameter -Wno-sign-compare -Wno-missing-field-initializers -Wno-clobbered

include Makefile

# Assertions are compiled here so that they cannot rot, and they guide the analyzer.
override CPPFLAGS += -isystem $(includedir_server) -DUSE_ASSERT_CHECKING

.PHONY: tidy
tidy: $(OBJS:.o=.tidy)

# The analyzer takes nearly all the time, in functions with more paths than it can ever finish.
ANALYZER_LIMIT = -Xclang -analyzer-config -Xclang max-nodes=75000

%.tidy: %.o .clang-tidy
	clang-tidy-22 --quiet $*.c -- -std=gnu23 $(CPPFLAGS) $(ANALYZER_LIMIT) -O2 -fno-caret-diagnostics
	touch $@
