"""Why a workload is Pending. `survey` reads the cluster; the rest is pure."""
