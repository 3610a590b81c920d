/*
 * errors.h
 *		The extension's own SQLSTATE class.
 */
#ifndef CORE_ERRORS_H
#define CORE_ERRORS_H

#define ERRCODE_WRONG_EXPECTED_VERSION MAKE_SQLSTATE('V', 'E', '0', '0', '1')
#define ERRCODE_EVENT_ID_USED MAKE_SQLSTATE('V', 'E', '0', '0', '2')
#define ERRCODE_STREAM_CLOSED MAKE_SQLSTATE('V', 'E', '0', '0', '3')
#define ERRCODE_INVALID_EVENT_DATA MAKE_SQLSTATE('V', 'E', '0', '0', '4')
#define ERRCODE_APPEND_CONDITION_FAILED MAKE_SQLSTATE('V', 'E', '0', '0', '5')
#define ERRCODE_APPEND_ONLY MAKE_SQLSTATE('V', 'E', '0', '0', '6')
#define ERRCODE_CONSUMER_BEHIND MAKE_SQLSTATE('V', 'E', '0', '0', '7')
#define ERRCODE_LEASE_LOST MAKE_SQLSTATE('V', 'E', '0', '0', '8')
#define ERRCODE_EVENTS_TRUNCATED MAKE_SQLSTATE('V', 'E', '0', '0', '9')

#endif
