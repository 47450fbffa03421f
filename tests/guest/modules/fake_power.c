/* fake_power.c: a device with a clock, a regulator, devfreq and runtime power management. */
#include <linux/clk-provider.h>
#include <linux/clk.h>
#include <linux/devfreq.h>
#include <linux/module.h>
#include <linux/platform_device.h>
#include <linux/pm_opp.h>
#include <linux/pm_runtime.h>
#include <linux/regulator/consumer.h>
#include <linux/regulator/driver.h>
#include <linux/regulator/machine.h>

#define NAME "fake_power"

/* Linux 6.1 exports its functions for governors, but not their header. */
struct devfreq_governor {
	struct list_head node;
	char name[16];
	u64 attributes, flags;
	int (*choose)(struct devfreq *scaled, unsigned long *hz);
	int (*notify)(struct devfreq *scaled, unsigned int event, void *data);
};
int devm_devfreq_add_governor(struct device *device, struct devfreq_governor *governor);

static struct platform_device *platform;
static struct regulator *supply;
static struct devfreq *scaled;
static struct clk *clock;
static unsigned long clock_hz = 1000, wanted_hz = 1000;
static int microvolts = 1000000;

static unsigned long read_rate(struct clk_hw *hardware, unsigned long parent_hz)
{
	return clock_hz;
}

static long round_rate(struct clk_hw *hardware, unsigned long hz, unsigned long *parent_hz)
{
	return hz;
}

static int set_rate(struct clk_hw *hardware, unsigned long hz, unsigned long parent_hz)
{
	clock_hz = hz;
	return 0;
}

static int read_voltage(struct regulator_dev *regulator)
{
	return microvolts;
}

static int set_voltage(struct regulator_dev *regulator, int least, int most, unsigned int *selector)
{
	microvolts = least;
	return 0;
}

static int choose(struct devfreq *unused, unsigned long *hz)
{
	*hz = wanted_hz;
	return 0;
}

static int notify(struct devfreq *unused, unsigned int event, void *data)
{
	return 0;
}

static int set_frequency(struct device *device, unsigned long *hz, u32 flags)
{
	pm_runtime_get_sync(device);
	regulator_set_voltage(supply, *hz / 1000, *hz / 1000);
	clk_set_rate(clock, *hz);
	pm_runtime_put_sync_suspend(device);
	return 0;
}

static int set_wanted(const char *text, const struct kernel_param *parameter)
{
	int rc = kstrtoul(text, 0, &wanted_hz);

	if (rc || IS_ERR_OR_NULL(scaled))
		return -EINVAL;
	mutex_lock(&scaled->lock);
	rc = update_devfreq(scaled);
	mutex_unlock(&scaled->lock);
	return rc;
}
module_param_call(hz, set_wanted, NULL, NULL, 0200);

static int probe(struct platform_device *found)
{
	static const struct clk_ops clock_operations = { .recalc_rate = read_rate,
							 .round_rate = round_rate,
							 .set_rate = set_rate };
	static const struct clk_init_data clock_data = { .name = "fake_clock",
							 .ops = &clock_operations };
	static const struct regulator_ops supply_operations = { .get_voltage = read_voltage,
								.set_voltage = set_voltage };
	static const struct regulator_desc description = { .name = "fake_supply",
							   .ops = &supply_operations,
							   .continuous_voltage_range = true };
	static struct regulator_consumer_supply consumer = REGULATOR_SUPPLY("vdd", NAME);
	static const struct regulator_init_data supply_data = {
		.constraints = { .min_uV = 1,
				 .max_uV = 2000000,
				 .valid_ops_mask = REGULATOR_CHANGE_VOLTAGE },
		.num_consumer_supplies = 1,
		.consumer_supplies = &consumer,
	};
	static struct clk_hw hardware = { .init = &clock_data };
	static struct devfreq_governor governor = { .name = NAME,
						    .choose = choose,
						    .notify = notify };
	static struct devfreq_dev_profile profile = { .initial_freq = 1000,
						      .target = set_frequency };
	struct device *device = &found->dev;
	struct regulator_config config = { .dev = device, .init_data = &supply_data };

	clock = devm_clk_register(device, &hardware);
	if (IS_ERR(clock) || IS_ERR(devm_regulator_register(device, &description, &config)))
		return -ENODEV;
	supply = devm_regulator_get(device, "vdd");
	if (IS_ERR(supply) || devm_pm_runtime_enable(device) ||
	    devm_devfreq_add_governor(device, &governor) || dev_pm_opp_add(device, 1000, 0) ||
	    dev_pm_opp_add(device, 600000000, 0) || dev_pm_opp_add(device, 900000000, 0))
		return -ENODEV;
	scaled = devm_devfreq_add_device(device, &profile, NAME, NULL);
	return PTR_ERR_OR_ZERO(scaled);
}

static struct platform_driver driver = { .driver.name = NAME };

static int __init add_device(void)
{
	platform = platform_create_bundle(&driver, probe, NULL, 0, NULL, 0);
	return PTR_ERR_OR_ZERO(platform);
}
module_init(add_device);

static void __exit remove_device(void)
{
	dev_pm_opp_remove_all_dynamic(&platform->dev);
	platform_device_unregister(platform);
	platform_driver_unregister(&driver);
}
module_exit(remove_device);

MODULE_DESCRIPTION("Clocks and supplies for Gavial's tests");
MODULE_LICENSE("Dual MIT/GPL");
