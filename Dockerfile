FROM node:24-bookworm AS build
# ONNX Runtime's install script only adds CUDA libraries.
ENV ONNXRUNTIME_NODE_INSTALL=skip
WORKDIR /pollen
COPY . .
RUN npm ci && npm prune --omit=dev

FROM node:24-bookworm-slim
COPY --from=build /pollen /pollen
ENV PATH=/pollen/node_modules/.bin:$PATH \
    HF_HOME=/data/hub \
    POLLEN_DATA_DIR=/data/node
RUN install -d -o node -g node /data
USER node
VOLUME /data
WORKDIR /pollen
EXPOSE 8000 8001 8002 8265 4001
ENTRYPOINT ["pollen"]
CMD ["serve", "--host", "0.0.0.0", "sentence-transformers/all-MiniLM-L6-v2"]
