#!/bin/sh
# Slurm runs this when the last process of a job is gone.
: >"/run/job-$SLURM_JOB_ID.ended"
