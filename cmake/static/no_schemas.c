/*
 * no_schemas.c: keeps XML Schema, RELAX NG and XPath out of a static build.
 *
 * gatord uses none of them, but libxml2's parser sets them up and tears them down, and so would
 * bring in 0.7 MB. These are weak: if anything else of theirs is ever needed, the real ones
 * prevail.
 */
#pragma GCC diagnostic ignored "-Wmissing-prototypes"

__attribute__((weak)) void xmlSchemaCleanupTypes(void)
{
}

__attribute__((weak)) void xmlRelaxNGCleanupTypes(void)
{
}

__attribute__((weak)) void xmlXPathInit(void)
{
}
