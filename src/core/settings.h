/*
 * settings.h
 *		The event_store.* configuration parameters.
 */
#ifndef CORE_SETTINGS_H
#define CORE_SETTINGS_H

extern int setting_max_event_size_kb;
extern int setting_max_workers;
extern int setting_batch_size;
extern int setting_reducer_timeout_ms;
extern bool setting_disposable;
extern bool setting_pause_points;

extern void settings_define(void);

#endif
