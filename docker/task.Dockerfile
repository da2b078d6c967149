# The task images: `--target cpu` or `--target cuda`. BASE needs Python 3.11 or 3.12 with venv.
# PyTorch's CUDA wheels bring their own libraries, so a GPU node supplies only the driver.
ARG BASE=docker.io/library/python:3.11.14-slim-bookworm

FROM ${BASE} AS environment
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
RUN python3 -m venv /opt/gradsift
WORKDIR /source
COPY constraints.txt .

FROM environment AS build-cpu
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
RUN /opt/gradsift/bin/pip install --constraint constraints.txt --no-deps --index-url "${TORCH_INDEX}" torch
COPY pyproject.toml README.md ./
COPY tasks tasks
RUN /opt/gradsift/bin/pip install --constraint constraints.txt '.[papers]'

FROM environment AS build-cuda
RUN /opt/gradsift/bin/pip install --constraint constraints.txt torch
COPY pyproject.toml README.md ./
COPY tasks tasks
RUN /opt/gradsift/bin/pip install --constraint constraints.txt '.[papers]'

FROM ${BASE} AS runtime
RUN useradd --uid 10001 --user-group --home-dir /tmp gradsift && install -d -o 10001 -g 10001 /models
ENV PATH=/opt/gradsift/bin:/usr/local/bin:/usr/bin:/bin \
    HOME=/tmp HF_HOME=/models HF_HUB_DISABLE_TELEMETRY=1 PYTHONUNBUFFERED=1
USER 10001:10001
WORKDIR /tmp
ENTRYPOINT ["gradsift"]

FROM runtime AS cuda
# Some clusters mount the driver under /usr/local/nvidia.
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility LD_LIBRARY_PATH=/usr/local/nvidia/lib64
COPY --from=build-cuda /opt/gradsift /opt/gradsift

FROM runtime AS cpu
COPY --from=build-cpu /opt/gradsift /opt/gradsift
