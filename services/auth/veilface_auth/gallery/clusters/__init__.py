"""k-means clusters, made under encryption. Auth learns who resembles whom; keyvault sees a coarse sketch."""
