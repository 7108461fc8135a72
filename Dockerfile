FROM docker.io/library/python:3.11-slim AS build
# Optional parts, as pip names them: --build-arg EXTRAS=[all]
ARG EXTRAS=[images,clouds]
WORKDIR /source
COPY pyproject.toml requirements-dev.txt README.md LICENSE ./
COPY src src
COPY gateway gateway
COPY workers workers
COPY proto proto
COPY loadtest loadtest
RUN python -m pip wheel --no-cache-dir --no-deps --wheel-dir /wheels .
# The development pins are the versions that the tests ran with; as constraints they install nothing more.
RUN python -m venv --without-pip /opt/ostiary \
 && python -m pip --python /opt/ostiary/bin/python install --no-cache-dir \
      --constraint requirements-dev.txt "$(echo /wheels/*.whl)$EXTRAS"

FROM docker.io/library/python:3.11-slim
COPY --from=build /opt/ostiary /opt/ostiary
ENV PATH=/opt/ostiary/bin:$PATH
# By number, so that the kubelet can tell that it is not root.
USER 65532:65532
EXPOSE 9443 9090
ENTRYPOINT ["ostiary"]
CMD ["serve", "--host=0.0.0.0"]
