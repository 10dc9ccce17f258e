"""What every service needs in order to run: settings, logs, metrics, TLS, gRPC and HTTP."""
