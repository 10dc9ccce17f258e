# Build from the top of the repository. The targets are service (edge, auth, gpu-crypto), keyvault and extra.
ARG BASE_IMAGE=debian:bookworm-slim

FROM ${BASE_IMAGE} AS python
RUN apt-get update \
 && apt-get install -y --no-install-recommends ca-certificates python3 python3-venv \
 && rm -rf /var/lib/apt/lists/*
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1

FROM python AS dependencies
WORKDIR /src
COPY pyproject.toml constraints.txt deploy/requirements.py ./
RUN python3 -m venv /opt/veilface \
 && python3 requirements.py run > run.txt \
 && /opt/veilface/bin/pip install --quiet --constraint constraints.txt --requirement run.txt

FROM python AS wheel
RUN apt-get update && apt-get install -y --no-install-recommends cmake g++ ninja-build python3-dev
WORKDIR /src
COPY pyproject.toml deploy/requirements.py ./
RUN python3 -m venv /opt/build \
 && python3 requirements.py build > build.txt \
 && /opt/build/bin/pip install --quiet --requirement build.txt
COPY LICENSE README.md ./
COPY native native
COPY proto proto
COPY lib lib
COPY packages packages
COPY services services
COPY tools tools
RUN PATH=/opt/build/bin:$PATH pip wheel --quiet --no-deps --no-build-isolation --wheel-dir /wheel .

FROM python AS runtime
# A new volume takes the owner of the folder that it is first mounted on.
RUN useradd --uid 10001 --user-group --no-create-home --home-dir /tmp veilface \
 && install -d -o veilface -g veilface -m 700 /keys /keys/ledger /run/veilface \
 && install -d -o veilface -g veilface /models/veilface/models /scratch /secrets \
 && cd /secrets && install -d -o veilface -g veilface authority auth edge gpu-crypto keyvault postgres redis grafana
COPY --from=dependencies /opt/veilface /opt/veilface
COPY deploy/healthcheck.py /opt/veilface/
ENV PATH=/opt/veilface/bin:$PATH OPENBLAS_NUM_THREADS=1 OMP_NUM_THREADS=1 GRPC_VERBOSITY=ERROR \
    VEILFACE_PROFILE=production VEILFACE_HOST=0.0.0.0 VEILFACE_TLS_DIR=/run/veilface VEILFACE_METRICS_PORT=9100
HEALTHCHECK --interval=5s --timeout=5s --start-period=15m CMD ["python", "-IS", "/opt/veilface/healthcheck.py"]

FROM runtime AS service
COPY --from=wheel /wheel /wheel
RUN pip install --quiet --no-deps --no-index /wheel/*.whl
USER 10001:10001
CMD ["veilface", "--help"]

FROM runtime AS keyvault
RUN apt-get update && apt-get install -y --no-install-recommends libsofthsm2 && rm -rf /var/lib/apt/lists/*
COPY --from=wheel /wheel /wheel
RUN pip install --quiet --no-deps --no-index /wheel/*.whl
USER 10001:10001
CMD ["python", "-m", "veilface_keyvault"]

# EXTRA is gpu, ray or loadtest.
FROM runtime AS extra
ARG EXTRA
COPY --from=dependencies /src /src
RUN cd /src && python requirements.py "$EXTRA" > extra.txt \
 && pip install --quiet --constraint constraints.txt --requirement extra.txt
COPY --from=wheel /wheel /wheel
RUN pip install --quiet --no-deps --no-index /wheel/*.whl
COPY loadtests /opt/loadtests/loadtests
USER 10001:10001
