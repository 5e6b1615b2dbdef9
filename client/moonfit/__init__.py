"""Train and predict with a moonfit service."""

from moonfit.client import Client
from moonfit.errors import Error, ServiceWarning
from moonfit.jobs import Job
from moonfit.replies import Drift, Evaluation, Monitoring, Reply, Report

__version__ = "0.3.0"
__all__ = [
    "Client",
    "Drift",
    "Error",
    "Evaluation",
    "Job",
    "Monitoring",
    "Reply",
    "Report",
    "ServiceWarning",
]
