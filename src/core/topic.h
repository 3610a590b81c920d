/*
 * topic.h
 *		Waking the backends and workers that wait for something to commit.
 */
#ifndef CORE_TOPIC_H
#define CORE_TOPIC_H

#include "datatype/timestamp.h"
#include "fmgr.h"

#include "core/topic_set.h"

extern void topics_install(void);
extern void topic_signal_now(Topic topic);
extern void topic_signal_at_end(Topic topic);
extern bool topic_is_signalled_at_end(Topic topic);
extern uint32 topic_signal_count(Topic topic);
extern void topics_listen(const TopicSet *topics);
extern void topics_listen_as_worker(const TopicSet *topics);
extern void topics_stop_listening(void);
extern bool topics_wait(TimestampTz deadline, FunctionCallInfo fcinfo);

#endif
