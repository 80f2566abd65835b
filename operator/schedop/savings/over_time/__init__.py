"""What a config saves over two days, beside a model of the Cluster Autoscaler."""
