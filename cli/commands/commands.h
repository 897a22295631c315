#pragma once

#include "options.h"

extern const command info_command, list_command, run_command, sweep_command, tune_command,
    explain_command, db_command, audit_command, selftest_command, exec_command, doctor_command;
