"""The CronJob. Only its template is checked, so that a mistake shows now and not when the first Job is due."""

from webhook.model import kinds
from webhook.model.kinds import Kind, register
from webhook.model.shape import TEMPLATE_METADATA, fields, resource
from webhook.model.tree import Json, annotations_of, labels_of
from webhook.workloads.api_fields import ApiFields
from webhook.workloads.integration import Integration, NameRule, Template
from webhook.workloads.kinds import job

CRON_JOB = register(Kind("batch", ("v1",), "CronJob", "cronjobs"))

_LONGEST_NAME = 52  # With the suffix, it has to fit in a label.
_SUFFIX = "-30000000"  # The controller adds the time at which the Job is due, in minutes.
_FIELDS = {
    "CronJobSpec": """concurrencyPolicy failedJobsHistoryLimit jobTemplate:Job schedule startingDeadlineSeconds
        successfulJobsHistoryLimit suspend timeZone""",
}


def job_of(cron_job: Json) -> Json:
    """Return the Job that the controller will create. It copies none of the CronJob's own labels or annotations."""
    own, template = cron_job["metadata"], cron_job["spec"]["jobTemplate"]
    name = own.get("name") or f"{own.get('generateName') or ''}xxxxx"
    metadata = {
        "name": name[:_LONGEST_NAME] + _SUFFIX,
        "namespace": own.get("namespace"),
        "labels": labels_of(template),
        "annotations": annotations_of(template),
    }
    return {"apiVersion": kinds.JOB.api_version, "kind": kinds.JOB.name, "metadata": metadata, "spec": template["spec"]}


INTEGRATION = Integration(
    kind=CRON_JOB,
    names=("cronjob",),
    operator="the CronJob controller",
    shape=resource(
        "spec", spec=fields("jobTemplate", jobTemplate=fields("spec", metadata=TEMPLATE_METADATA, spec=job.SPEC))
    ),
    read=lambda cron_job, cache: job.read(job_of(cron_job), cache),
    name_rule=lambda cron_job: NameRule(_LONGEST_NAME),
    template=Template(kinds.JOB, "spec.jobTemplate", job_of),
    api_fields=ApiFields("CronJobSpec", _FIELDS),
)
