/* fake_thermal.c: the thermal zone and frequency changes that an emulated machine lacks. */
#include <linux/module.h>
#include <linux/thermal.h>
#include <trace/events/power.h>

#define POLL_MS 100
#define TRIP_MILLICELSIUS 80000

static struct thermal_zone_device *zone;
static int temperature = 45000;
module_param(temperature, int, 0644);

static int set_frequency(const char *text, const struct kernel_param *parameter)
{
	unsigned int khz, cpu;

	if (kstrtouint(text, 0, &khz))
		return -EINVAL;
	for (cpu = 0; cpu < nr_cpu_ids; cpu++)
		if (cpu_online(cpu))
			trace_cpu_frequency(khz, cpu);
	return 0;
}
module_param_call(frequency, set_frequency, NULL, NULL, 0200);

static int read_temperature(struct thermal_zone_device *device, int *millicelsius)
{
	*millicelsius = READ_ONCE(temperature);
	return 0;
}

static int read_trip_type(struct thermal_zone_device *device, int trip,
			  enum thermal_trip_type *type)
{
	*type = THERMAL_TRIP_PASSIVE;
	return 0;
}

static int read_trip_temperature(struct thermal_zone_device *device, int trip, int *millicelsius)
{
	*millicelsius = TRIP_MILLICELSIUS;
	return 0;
}

static struct thermal_zone_device_ops operations = {
	.get_temp = read_temperature,
	.get_trip_type = read_trip_type,
	.get_trip_temp = read_trip_temperature,
};

static int __init add_zone(void)
{
	int rc;

	zone = thermal_zone_device_register("fake", 1, 0, NULL, &operations, NULL, POLL_MS,
					    POLL_MS);
	if (IS_ERR(zone))
		return PTR_ERR(zone);
	rc = thermal_zone_device_enable(zone);
	if (rc)
		thermal_zone_device_unregister(zone);
	return rc;
}
module_init(add_zone);

static void __exit remove_zone(void)
{
	thermal_zone_device_unregister(zone);
}
module_exit(remove_zone);

MODULE_DESCRIPTION("A thermal zone for Gavial's tests");
MODULE_LICENSE("Dual MIT/GPL");
