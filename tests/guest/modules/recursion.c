/*
 * recursion.c: a write to /sys/kernel/debug/recursion makes three nested calls of recursion_step(),
 * each sleeping 50 ms. The innermost also waits until 60 writers have got that far.
 * A read of one byte calls copied_step(), and a longer one its copy.
 */
#include <linux/completion.h>
#include <linux/debugfs.h>
#include <linux/delay.h>
#include <linux/module.h>

#define DEPTH 3
#define SLEEP_US 50000
#define WRITERS 60

static atomic_t inside;
static DECLARE_COMPLETION(all_inside);
static struct dentry *file;

/* The symbol has a suffix such as the compiler gives to a function that it has specialised. */
static int recursion_step(int depth) __asm__("recursion_step.isra.0");

static noinline int recursion_step(int depth)
{
	/* Calling through a volatile pointer stops the compiler from making a loop. */
	int (*volatile self)(int) = recursion_step;

	/* msleep() counts jiffies, which fall behind and catch up under emulation. */
	usleep_range(SLEEP_US, SLEEP_US);
	if (depth > 1)
		return self(depth - 1) + 1;
	if (atomic_inc_return(&inside) == WRITERS)
		complete_all(&all_inside);
	wait_for_completion_killable(&all_inside);
	return 1;
}

static ssize_t on_write(struct file *opened, const char __user *text, size_t size, loff_t *offset)
{
	return recursion_step(DEPTH) == DEPTH ? size : -EIO;
}

static int copy_of_step(void) __asm__("copied_step.constprop.0");

static int copied_step(void)
{
	return 1;
}

static int copy_of_step(void)
{
	return 2;
}

static ssize_t on_read(struct file *opened, char __user *text, size_t size, loff_t *offset)
{
	int (*volatile step)(void) = size == 1 ? copied_step : copy_of_step;

	return step() ? 0 : -EIO;
}

static const struct file_operations operations = { .owner = THIS_MODULE,
						   .read = on_read,
						   .write = on_write };

static int __init start(void)
{
	file = debugfs_create_file("recursion", 0600, NULL, NULL, &operations);
	return PTR_ERR_OR_ZERO(file);
}

static void __exit stop(void)
{
	debugfs_remove(file);
}

module_init(start);
module_exit(stop);
MODULE_DESCRIPTION("A recursive, sleeping function for Gavial's tests");
MODULE_LICENSE("Dual MIT/GPL");
