/* What counts as a performance cliff between two problems, of which the larger contains the other.
 */
#pragma once

#define CLIFF_TIME_RATIO 1.25 /* the smaller one takes this much longer */
#define CLIFF_RATE_RATIO 1.5  /* each operation of the next larger one takes this much longer */
