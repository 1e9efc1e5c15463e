/* What every cmocka test includes. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <glib.h>

/* Defines a test that needs no fixture. */
#define TEST(name) static void name(void **state G_GNUC_UNUSED)

/* Fails the test with the error's message, if there is one. */
void assert_no_error(const GError *error);
