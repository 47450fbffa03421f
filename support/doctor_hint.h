/* doctor_hint.h: ends a message whose cause is a missing right, or a feature that a kernel lacks.
 */
#pragma once

#define DOCTOR_HINT " (see gavial doctor)"
