/*
 * workers_out.h
 *		Having the store to oneself, without its workers.
 */
#ifndef LIFECYCLE_WORKERS_OUT_H
#define LIFECYCLE_WORKERS_OUT_H

/* Ends the workers' turns, and lets none begin until this transaction ends. */
extern void keep_workers_out(const char *command);

#endif
