/*
 * task.h
 *		The workers' job of firing timers.
 */
#ifndef TIMER_TASK_H
#define TIMER_TASK_H

#include "core/task.h"

extern TaskOutcome timers_run_task(const TaskSpec *task);

#endif
