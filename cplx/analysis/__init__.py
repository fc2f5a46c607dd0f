"""Questions about a view: latency over time, keys, rankings, links between layers, and causes."""
