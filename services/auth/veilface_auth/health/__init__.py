"""How the deployment is doing, for probes, Prometheus, `veilface doctor` and the console."""
