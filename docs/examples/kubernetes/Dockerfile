# A worker's image: git, an agent and Ralph. Add your project's own tools. From the top of Ralph's
# source, at the version that the supervisor runs:
#   docker build -f docs/examples/kubernetes/Dockerfile -t ralph-worker .
FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY Cargo.toml Cargo.lock README.md ./
COPY crates crates
COPY tests tests
COPY xtask xtask
RUN cargo build --release --locked --package radioactive-ralph

FROM node:22-bookworm
RUN apt-get update && apt-get install --yes --no-install-recommends git-lfs \
    && rm -rf /var/lib/apt/lists/*
RUN npm install --global @anthropic-ai/claude-code
# It belongs to root, so no agent can replace it.
COPY --from=build /src/target/release/radioactive_ralph /usr/local/bin/
USER 1000
