# The console is a program of its own: the extension does not need it, nor it the server's headers.

PREFIX ?= /usr/local
PKG_CONFIG ?= pkg-config
CFLAGS ?= -O2 -g

PROGRAM = event_store_console
LIBRARIES = libpq libmicrohttpd
OBJS = database.o embedded.o http.o main.o statement.o text.o
EMBEDDED = $(sort $(wildcard web/*.* web/*/*.* queries/*.sql actions/*.sql))

override CPPFLAGS += -D_GNU_SOURCE $(shell $(PKG_CONFIG) --cflags $(LIBRARIES))
override CFLAGS += -std=c23 -Wall -Wextra -pthread
override LDLIBS += $(shell $(PKG_CONFIG) --libs $(LIBRARIES))

$(PROGRAM): $(OBJS)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $(OBJS) $(LDLIBS)

$(OBJS): $(wildcard *.h)

# A folder changes when it loses a file.
embedded.c: embed.sh $(EMBEDDED) $(sort $(dir $(EMBEDDED)))
	sh embed.sh $(EMBEDDED) >$@.tmp
	mv $@.tmp $@

install: $(PROGRAM)
	install -d '$(DESTDIR)$(PREFIX)/bin'
	install $(PROGRAM) '$(DESTDIR)$(PREFIX)/bin'

tidy:
	clang-tidy-22 --quiet --header-filter='.*' $(filter-out embedded.c,$(OBJS:.o=.c)) -- \
		-std=c23 $(CPPFLAGS) -fno-caret-diagnostics

clean:
	rm -f $(PROGRAM) $(OBJS) embedded.c

.PHONY: install tidy clean
