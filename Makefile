PYTHON ?= python3
BIN := .venv/bin
CONDA := $(shell command -v micromamba || command -v mamba || command -v conda || true)
TOOLS := .tools/airflow/installed .tools/kfp/installed $(if $(CONDA),.tools/servers/installed)
# Last, so that your own helm and kubectl come first.
export PATH := $(PATH):$(CURDIR)/.tools/servers/bin

VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' pyproject.toml)
REGISTRY ?= localhost
BUILDER ?= docker
VALUES ?= configs/values.yaml
NAMESPACE ?= gradsift
AIRFLOW_NAMESPACE ?= airflow
AIRFLOW_CHART_VERSION ?= 1.22.0

.PHONY: demo airflow tools test lint format constraints schema images image-cpu image-cuda image-airflow test-image \
	install install-airflow

demo: .venv/installed
	$(BIN)/gradsift demo

airflow: tools
	$(BIN)/python -m playground

tools: .venv/installed $(TOOLS)

test: lint tools
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: .venv/installed
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

constraints: .venv/installed
	$(BIN)/pip freeze --exclude-editable | sed 's/+.*//' > constraints.txt

schema: .venv/installed
	$(BIN)/python charts/write_schema.py

images: image-cpu image-cuda image-airflow

image-cpu image-cuda: image-%:
	$(BUILDER) build $(BUILD_FLAGS) -f docker/task.Dockerfile --target $* -t $(REGISTRY)/gradsift:$(VERSION)-$* .

image-airflow:
	$(BUILDER) build $(BUILD_FLAGS) -f docker/airflow.Dockerfile -t $(REGISTRY)/gradsift-airflow:$(VERSION) .

# Runs the DAGs' pods as podman containers of the CPU image.
test-image: BUILDER = podman
test-image: image-cpu tools
	GRADSIFT_TEST_IMAGE=$(REGISTRY)/gradsift:$(VERSION)-cpu $(BIN)/pytest tests/scheduling/test_kubernetes.py

install:
	for name in $(NAMESPACE) $(AIRFLOW_NAMESPACE); do \
		kubectl get namespace $$name >/dev/null 2>&1 || kubectl create namespace $$name; done
	helm upgrade --install gradsift charts/gradsift --namespace $(NAMESPACE) --values $(VALUES)

install-airflow:
	helm upgrade --install airflow airflow --repo https://airflow.apache.org --version $(AIRFLOW_CHART_VERSION) \
		--namespace $(AIRFLOW_NAMESPACE) --values charts/airflow-values.yaml \
		--set images.airflow.repository=$(REGISTRY)/gradsift-airflow --set images.airflow.tag=$(VERSION)

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

# Airflow and kfp need different Kubernetes clients, and neither needs torch.
.tools/airflow/installed: REQUIREMENTS = --requirement docker/airflow-requirements.txt
.tools/kfp/installed: REQUIREMENTS = kfp==2.18.2 kfp-kubernetes==2.18.2 pydantic
.tools/airflow/installed .tools/kfp/installed: docker/airflow-requirements.txt
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet $(REQUIREMENTS)
	$(@D)/bin/pip install --quiet --no-deps --editable .
	touch $@

# Where conda-forge has no build of these, the tests that need them skip and say so.
.tools/servers/installed:
	-$(CONDA) create --quiet --yes --prefix $(CURDIR)/$(@D) --override-channels --channel conda-forge \
		'seaweedfs>=4.18' etcd kubernetes-server kubernetes-client kubernetes-helm && touch $@
