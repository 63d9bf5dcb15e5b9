apiVersion: v2
name: gangkeeper
description: An admission webhook that schedules training jobs all-or-nothing, or says at once why not.
type: application
# `python -m webhook.chart` copies these two from webhook/__init__.py.
version: 0.2.0
appVersion: 0.2.0
# The webhook configurations need matchConditions, which are stable from 1.30.
kubeVersion: ">=1.30.0-0"
keywords: [gang-scheduling, admission-webhook, volcano, kueue, jobset, kubeflow, tpu]
annotations:
  artifacthub.io/license: Apache-2.0
