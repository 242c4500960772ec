# Serves the zoo on this machine only. First run: vreid export --zoo
services:
  serving:
    image: tensorflow/serving:2.19.1
    command:
      - --model_config_file=/models/models.config
      - --enable_batching=true
      - --batching_parameters_file=/models/batching.config
    ports:
      - "127.0.0.1:8500:8500" # gRPC
      - "127.0.0.1:8501:8501" # REST
    volumes:
      - ${VREID_MODELS:-./saved_models/serving}:/models:ro
