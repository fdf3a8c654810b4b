# An image with the softwarp command. See docs/install.md.
FROM debian:bookworm-slim AS build
WORKDIR /src
COPY scripts scripts
RUN scripts/setup.sh package
COPY . .
RUN make package CMAKE_FLAGS=-DSOFTWARP_TESTS=OFF

FROM debian:bookworm-slim
COPY --from=build /src/dist/*.deb /tmp/
RUN apt-get update \
 && apt-get install -y --no-install-recommends /tmp/*.deb \
 && rm -rf /tmp/*.deb /var/lib/apt/lists/*
CMD ["softwarp", "doctor"]
