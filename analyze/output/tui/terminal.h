/* The terminal itself: taking it and giving it back, keys, and text at a place. Only ncurses here.
 */
#pragma once /* Private to this folder. */

#include <glib.h>
#include <stdbool.h>

/* A key is a Unicode character, or one of these. */
enum terminal_key {
    PRESSED_NOTHING = 0,
    PRESSED_TAB = '\t',
    PRESSED_ENTER = '\n',
    PRESSED_ESCAPE = 27,
    PRESSED_BACKSPACE = 127,
    PRESSED_UP = 0x110000,
    PRESSED_DOWN,
    PRESSED_LEFT,
    PRESSED_RIGHT,
    PRESSED_PAGE_UP,
    PRESSED_PAGE_DOWN,
    PRESSED_HOME,
    PRESSED_END,
    PRESSED_BACK_TAB,
    PRESSED_F1,
    TERMINAL_HUNG_UP,
};

#define CONTROL(letter) ((letter)&0x1f)

enum ink {
    INK_BOLD = 1 << 0,
    INK_FAINT = 1 << 1,
    INK_REVERSE = 1 << 2,
    INK_UNDERLINE = 1 << 3,
    INK_RED = 1 << 4,
    INK_GREEN = 1 << 5,
};

/* Until terminal_close, a signal that ends the process restores the terminal first. */
bool terminal_open(bool colour, GError **error);
void terminal_close(void);

int terminal_width(void);
int terminal_height(void);

/* Returns PRESSED_NOTHING after the time, a resize, or when `fd` (-1 for none) is readable. */
int terminal_read_key(int fd, int timeout_ms);

/* Makes it the next key that is read. */
void terminal_unread_key(int key);

/* Changes show at terminal_show. A negative `cursor_x` hides the cursor, which is on the last line.
 */
void terminal_erase(void);
void terminal_show(int cursor_x);

/* Fills `width` columns from `x` with printable UTF-8 and spaces. They may be off the screen. */
void terminal_put(int y, int x, int width, unsigned ink, const char *text);

/* Prints lines on the ordinary screen, where they can be copied whole, and waits for a key. */
void terminal_print_and_wait(const GPtrArray *lines);
