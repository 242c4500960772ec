# Serves the zoo on this machine only. First run: vreid export --zoo
services:
  serving:
    image: tensorflow/serving:2.19.1
    command:
      - --model_config_file=/models/models.config
      # Batching stays off, as one caller's bad image would fail the others in its batch.
    ports:
      - "127.0.0.1:8500:8500" # gRPC
      - "127.0.0.1:8501:8501" # REST
    volumes:
      - ${VREID_MODELS:-./saved_models/serving}:/models:ro
