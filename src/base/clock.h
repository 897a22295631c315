#pragma once

/* Monotonic seconds from an arbitrary start. */
double clf_now(void);
