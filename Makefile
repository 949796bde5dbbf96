PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: run install test test-all lint sweep soak bench peers pictures gpu-check test-lowest

run: $(INSTALLED)
	@echo "Opening openai-community/gpt2. The first time, this downloads it from huggingface.co (550 MB)."
	@$(BIN)/explorer openai-community/gpt2 "When John and Mary went to the shops, John gave the bag to" \
		--view attention --layer 9 --head 9 \
		--hint 'Head 9.9 finds Mary. Move with ← →, see the answer with 4, type with n.'

install: $(INSTALLED)

test: $(INSTALLED)
	$(BIN)/pytest -m "not slow" $(ARGS)

test-all: $(INSTALLED)
	@echo "The first time, these tests download ten models from huggingface.co (3.9 GB)."
	$(BIN)/pytest $(ARGS)

test-lowest: $(INSTALLED)
	@echo "Downloading the oldest versions that pyproject.toml allows into .venv-lowest: up to 6 GB with torch's CUDA."
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .venv-lowest
	$(BIN)/uv pip install --quiet --python .venv-lowest --compile-bytecode --resolution lowest-direct --editable '.[dev,adapters]'
	.venv-lowest/bin/pytest $(ARGS)

# It installs nothing, so that it also runs on a machine without a network, in the environment that is there.
gpu-check:
	@$(if $(wildcard $(INSTALLED)),$(BIN)/python,$(PYTHON)) -m benchmarks.gpu_check $(ARGS)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

sweep: $(INSTALLED)
	@$(BIN)/python -m tests.sweep $(ARGS)

soak: $(INSTALLED)
	@$(BIN)/python -m tests.soak $(ARGS)

bench: $(INSTALLED)
	@echo "Timing with gpt2, BERT and SmolLM2 (1.3 GB the first time). Run 'make peers' first to compare with other tools."
	@$(BIN)/python -m benchmarks $(ARGS)

peers: $(INSTALLED)
	@echo "Downloading TransformerLens, BertViz, sft-cli and a second torch into .venv-peers."
	$(BIN)/python -m venv .venv-peers
	.venv-peers/bin/pip install --quiet -r benchmarks/peers.txt

pictures: $(INSTALLED)
	$(BIN)/python docs/pictures/make.py

$(INSTALLED): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys, ensurepip; sys.exit(sys.version_info < (3, 11))' 2>/dev/null || { \
		echo "This needs Python 3.11 or newer with venv (on Debian and Ubuntu: python3-venv), and '$(PYTHON)' is missing or isn't that."; \
		echo "Install it, or name another: make $(MAKECMDGOALS) PYTHON=python3.12"; exit 1; }
	@echo "Downloading torch, transformers and Textual into .venv: 1.3 GB on disk, or about 6 GB where torch comes with CUDA."
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev,adapters]'
	@touch $@
