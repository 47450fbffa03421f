/*
 * no_icu.c: an ICU that has no converters, for static builds.
 *
 * Debian's libxml2.a asks ICU about any encoding that it does not know itself, which would add
 * 31 MB of tables and the C++ runtime. Here
 * ucnv_open() always fails, as the real one does for an unknown name, so libxml2 never has a
 * converter to pass to the rest. ICU's header checks the signatures and adds the version suffix.
 */
#include <unicode/ucnv.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"

UConverter *ucnv_open(const char *name, UErrorCode *status)
{
	*status = U_FILE_ACCESS_ERROR;
	return NULL;
}

void ucnv_close(UConverter *converter)
{
}

void ucnv_convertEx(UConverter *to, UConverter *from, char **target, const char *target_limit,
		    const char **source, const char *source_limit, UChar *pivot_start,
		    UChar **pivot_source, UChar **pivot_target, const UChar *pivot_limit,
		    UBool reset, UBool flush, UErrorCode *status)
{
	*status = U_UNSUPPORTED_ERROR;
}

void ucnv_setFromUCallBack(UConverter *converter, UConverterFromUCallback action,
			   const void *context, UConverterFromUCallback *old_action,
			   const void **old_context, UErrorCode *status)
{
	*status = U_UNSUPPORTED_ERROR;
}

void ucnv_setToUCallBack(UConverter *converter, UConverterToUCallback action, const void *context,
			 UConverterToUCallback *old_action, const void **old_context,
			 UErrorCode *status)
{
	*status = U_UNSUPPORTED_ERROR;
}

void UCNV_FROM_U_CALLBACK_STOP(const void *context, UConverterFromUnicodeArgs *arguments,
			       const UChar *units, int32_t length, UChar32 code_point,
			       UConverterCallbackReason reason, UErrorCode *status)
{
}

void UCNV_TO_U_CALLBACK_STOP(const void *context, UConverterToUnicodeArgs *arguments,
			     const char *units, int32_t length, UConverterCallbackReason reason,
			     UErrorCode *status)
{
}
