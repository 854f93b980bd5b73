PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
MANDIR ?= $(PREFIX)/share/man
BASHDIR ?= $(PREFIX)/share/bash-completion/completions
ZSHDIR ?= $(PREFIX)/share/zsh/site-functions
FISHDIR ?= $(PREFIX)/share/fish/vendor_completions.d
CARGO ?= cargo
CARGO_TARGET_DIR ?= target
PEER ?= $(CARGO_TARGET_DIR)/peer/bin/tala
HCOM ?= $(CARGO_TARGET_DIR)/hcom/bin/hcom
TOOLS ?= $(CARGO_TARGET_DIR)/tools
DIST_TARGET ?= $(shell uname -m)-unknown-linux-musl

TALA = $(CARGO_TARGET_DIR)/release/tala
DIST = tala-$(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)-$(DIST_TARGET)
DIST_TALA = $(CARGO_TARGET_DIR)/$(DIST_TARGET)/release/tala
DIST_FOLDER = $(CARGO_TARGET_DIR)/dist
NODE = $(CARGO_TARGET_DIR)/lint/node_modules
COMPLETIONS = '$(DESTDIR)$(BASHDIR)/tala' '$(DESTDIR)$(ZSHDIR)/_tala' '$(DESTDIR)$(FISHDIR)/tala.fish'

# A page is installed under its own name, and linked under each other name in its NAME section.
NAMES = sed -n '/^\.Sh NAME/,/^\.Nd/s/^\.Nm \([a-z-]*\).*/\1/p'

.PHONY: all check lint demo soak bench peer hcom man install uninstall dist distcheck portable-check upgrade-check ssh-check tools-check clean

all:
	$(CARGO) build --release --locked
	@touch $(TALA)

check:
	$(CARGO) test --locked --no-fail-fast

lint: $(NODE)/.bin/eslint
	$(CARGO) fmt --check
	$(CARGO) clippy --locked --all-targets --test upgrade --test ssh --test tools --test soak -- -D warnings
	$(CARGO) clippy --locked --all-targets --features portable -- -D warnings
	rustfmt --edition 2024 --check tests/faults.rs
	clippy-driver --edition 2024 --crate-type cdylib --emit metadata --out-dir $(CARGO_TARGET_DIR)/tmp -D warnings tests/faults.rs
	mandoc -T lint -W warning man/*
	shellcheck .ci/run tests/*.sh
	NODE_PATH=$(NODE) $(NODE)/.bin/eslint --config .ci/eslint.config.cjs src/tools/*.js
	$(NODE)/.bin/tsc --noEmit --strict --checkJs --skipLibCheck --target es2022 --module preserve \
		--typeRoots $(NODE)/@types --types node src/tools/*.js

$(NODE)/.bin/eslint:
	mkdir -p $(NODE)
	npm install --prefix $(NODE)/.. --no-save --ignore-scripts --no-audit --no-fund \
		eslint@9.9.1 @eslint/js@9.9.1 typescript@5.9.3 @types/node@20.9.5

# The debug build is ready in a fraction of the time.
demo:
	$(CARGO) build --locked
	sh tests/demo.sh $(CARGO_TARGET_DIR)/debug/tala

soak:
	$(CARGO) test --locked --release --test soak

bench:
	PEER='$(PEER)' HCOM='$(HCOM)' $(CARGO) bench --locked --bench bench -- $(PARTS)

peer:
	$(CARGO) install tala-cli --version 0.33.0 --locked --root $(CARGO_TARGET_DIR)/peer

hcom:
	python3 -m venv $(CARGO_TARGET_DIR)/hcom
	$(CARGO_TARGET_DIR)/hcom/bin/pip install hcom==0.7.31

man:
	REWRITE_MANUAL=1 $(CARGO) test --locked --test suite manual::the_pages

# After `make`, this needs no cargo, so it works under sudo.
install:
	@if [ ! -x $(TALA) ] || [ -n "$$(find Cargo.toml Cargo.lock src -newer $(TALA))" ]; then $(MAKE) all; fi
	install -d '$(DESTDIR)$(BINDIR)'
	install -m 755 $(TALA) '$(DESTDIR)$(BINDIR)/tala'
	install -d '$(DESTDIR)$(BASHDIR)' '$(DESTDIR)$(ZSHDIR)' '$(DESTDIR)$(FISHDIR)'
	$(TALA) completions bash >'$(DESTDIR)$(BASHDIR)/tala'
	$(TALA) completions zsh >'$(DESTDIR)$(ZSHDIR)/_tala'
	$(TALA) completions fish >'$(DESTDIR)$(FISHDIR)/tala.fish'
	chmod 644 $(COMPLETIONS)
	@set -e; for page in man/*; do \
		section=$${page##*.}; folder='$(DESTDIR)$(MANDIR)'/man$$section; \
		install -d "$$folder"; \
		install -m 644 "$$page" "$$folder"; \
		for name in $$($(NAMES) "$$page"); do \
			[ "man/$$name.$$section" = "$$page" ] || ln -sf "$${page#man/}" "$$folder/$$name.$$section"; \
		done; \
	done

uninstall:
	rm -f '$(DESTDIR)$(BINDIR)/tala' $(COMPLETIONS)
	@set -e; for page in man/*; do \
		section=$${page##*.}; \
		for name in $$($(NAMES) "$$page"); do rm -f '$(DESTDIR)$(MANDIR)'/"man$$section/$$name.$$section"; done; \
	done

# The archive lists no folder, so unpacking it over ~/.local changes the mode of none.
dist:
	$(CARGO) build --release --locked --target $(DIST_TARGET)
	@touch $(DIST_TALA)
	rm -rf $(DIST_FOLDER)
	$(MAKE) install TALA=$(DIST_TALA) DESTDIR=$(DIST_FOLDER) PREFIX=/$(DIST)
	install -D -m 644 -t $(DIST_FOLDER)/$(DIST)/share/doc/tala README.md CHANGELOG.md LICENSE
	cd $(DIST_FOLDER) && find $(DIST) ! -type d | sort | tar -czf $(DIST).tar.gz --owner=0 --group=0 -T -
	@echo $(DIST_FOLDER)/$(DIST).tar.gz

distcheck:
	MAKE='$(MAKE)' CARGO='$(CARGO)' sh tests/distcheck.sh $(CARGO_TARGET_DIR)

portable-check:
	$(CARGO) clippy --locked --all-targets --target aarch64-apple-darwin --target-dir $(CARGO_TARGET_DIR)/portable -- -D warnings
	$(CARGO) test --locked --no-fail-fast --features portable --target-dir $(CARGO_TARGET_DIR)/portable

upgrade-check:
	CARGO='$(CARGO)' sh tests/upgrade.sh $(CARGO_TARGET_DIR)

ssh-check:
	$(CARGO) test --locked --test ssh

tools-check:
	CARGO='$(CARGO)' sh tests/tools.sh '$(TOOLS)' $(PARTS)

clean:
	$(CARGO) clean
