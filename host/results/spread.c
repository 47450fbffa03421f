#include "host/results/spread.h"

#include <math.h>

#define SLICES 1024

void spread_add(struct spread *s, double value, double grain)
{
	double distance = value - s->mean;
	s->least = s->runs ? fmin(s->least, value) : value;
	s->most = s->runs ? fmax(s->most, value) : value;
	s->grain = fmax(s->grain, grain);
	s->mean += distance / (double)++s->runs;
	s->squares += distance * (value - s->mean);
}

double spread_deviation(const struct spread *s)
{
	return s->runs > 1 ? sqrt(s->squares / (double)(s->runs - 1)) : NAN;
}

/* With t = sqrt(freedom) / tan(angle), Student's density is sin(angle) ^ (freedom - 1). */
static double area_up_to(double angle, double freedom)
{
	double sum = 0;
	for (int i = 0; i < SLICES; i++)
		sum += pow(sin(angle * (i + 0.5) / SLICES), freedom - 1);
	return sum * angle;
}

/* Runs that agree to the last step of a coarse scale have not shown that they never vary. */
static double variance(const struct spread *s, double grain)
{
	return pow(fmax(spread_deviation(s), grain / 2), 2);
}

double spread_chance(const struct spread *before, const struct spread *after, double expected)
{
	if (before->runs < 2 && after->runs < 2)
		return NAN;
	double grain = fmax(before->grain, after->grain);
	double m = (double)before->runs, n = (double)after->runs;
	double a = variance(m > 1 ? before : after, grain) / m;
	double b = variance(n > 1 ? after : before, grain) / n;
	double distance = fabs(after->mean - before->mean - expected);
	if (a + b == 0)
		return distance == 0;

	double part = a / (a + b);
	double freedom = m < 2 || n < 2
				 ? m + n - 2
				 : 1 / (part * part / (m - 1) + (1 - part) * (1 - part) / (n - 1));
	return area_up_to(atan2(sqrt(freedom * (a + b)), distance), freedom) /
	       area_up_to(M_PI_2, freedom);
}
