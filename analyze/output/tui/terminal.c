#include "analyze/output/tui/terminal.h"

#define NCURSES_NOMACROS 1
#define NCURSES_WIDECHAR 1
#include <curses.h>
#include <fcntl.h>
#include <locale.h>
#include <poll.h>
#include <signal.h>
#include <termios.h>
#include <unistd.h>

#include "analyze/output/tui/tui.h"
#include "util/error.h"

enum {
    PAIR_RED = 1,
    PAIR_GREEN,
    /* Long enough for the bytes of an arrow key to cross a network together. */
    ESCAPE_DELAY_MS = 50,
};

/* Global for the signal handler. */
static struct {
    SCREEN *screen;
    pid_t owner; /* 0 while the terminal is as it was found. */
    struct termios modes;
    char farewell[256]; /* Undoes all that ncurses has sent. */
    int standard_error;
    bool has_colour;
    GQueue unread_keys;
} taken;

/* In <term.h>, whose macros take names such as `lines` and `columns`. */
struct term;
int setupterm(const char *name, int fd, int *status);
struct term *set_curterm(struct term *terminal);
int del_curterm(struct term *terminal);

/* For a look at the terminal's description before newterm, which reads its own copy. */
static bool read_description(void)
{
    int status = 0;
    return setupterm(NULL, STDOUT_FILENO, &status) == OK;
}

static void forget_description(void)
{
    del_curterm(set_curterm(NULL));
}

bool tui_check_terminal(GError **error)
{
    if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
        return set_error(error, "the terminal view needs a terminal; for a pipe or a file, use "
                                "--overview or --stdio, and with ssh add -t");
    bool can_draw = read_description() && tigetstr("cup");
    forget_description();
    if (!can_draw)
        return set_error(error,
                         "cannot draw on a terminal of the type '%s'; set TERM, for example to "
                         "xterm, or use --overview",
                         g_getenv("TERM") ?: "");
    return true;
}

static void restore_and_die(int number)
{
    /* A child that reads DWARF inherits the handler. */
    if (taken.owner == getpid()) {
        tcsetattr(STDIN_FILENO, TCSANOW, &taken.modes);
        ssize_t ignored G_GNUC_UNUSED =
            write(STDOUT_FILENO, taken.farewell, strlen(taken.farewell));
    }
    raise(number);
}

static void catch_fatal_signals(void)
{
    static const int harmless[] = {SIGCHLD, SIGCONT, SIGURG, SIGWINCH, SIGTSTP, SIGTTIN, SIGTTOU};
    struct sigaction action = {.sa_handler = restore_and_die, .sa_flags = SA_RESETHAND}, old;
    sigset_t fatal;
    sigfillset(&fatal);
    sigfillset(&action.sa_mask);
    for (size_t at = 0; at < G_N_ELEMENTS(harmless); at++)
        sigdelset(&fatal, harmless[at]);
    for (int number = 1; number < NSIG; number++)
        if (sigismember(&fatal, number) > 0 && !sigaction(number, NULL, &old) &&
            old.sa_handler == SIG_DFL)
            sigaction(number, &action, NULL);
}

static int add_to_farewell(int character)
{
    g_strlcat(taken.farewell, (char[]){(char)character, '\0'}, sizeof(taken.farewell));
    return character;
}

int tputs(const char *text, int affected_lines, int (*put)(int));

static void prepare_farewell(void)
{
    static const char *const names[] = {"sgr0", "cnorm", "rmkx", "rmcup"};
    if (!read_description())
        return;
    for (size_t at = 0; at < G_N_ELEMENTS(names); at++)
        if (tigetstr(names[at]))
            tputs(tigetstr(names[at]), 1, add_to_farewell);
    forget_description();
}

/* Progress and warnings from libraries would be drawn over the view. */
static void silence_standard_error(void)
{
    int null = isatty(STDERR_FILENO) ? open("/dev/null", O_WRONLY | O_CLOEXEC) : -1;
    taken.standard_error = null >= 0 ? fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0) : -1;
    if (null < 0)
        return;
    dup2(null, STDERR_FILENO);
    close(null);
}

bool terminal_open(bool colour, GError **error)
{
    setlocale(LC_CTYPE, "");
    tcgetattr(STDIN_FILENO, &taken.modes);
    prepare_farewell();
    catch_fatal_signals();
    taken.owner = getpid();
    taken.screen = newterm(NULL, stdout, stdin);
    if (!taken.screen)
        return set_error(error, "cannot start the terminal view; use --overview");
    silence_standard_error();
    cbreak();
    noecho();
    keypad(stdscr, true);
    nodelay(stdscr, true);
    if (!g_getenv("ESCDELAY"))
        set_escdelay(ESCAPE_DELAY_MS);
    taken.has_colour = colour && has_colors() && start_color() == OK &&
                       use_default_colors() == OK && init_pair(PAIR_RED, COLOR_RED, -1) == OK &&
                       init_pair(PAIR_GREEN, COLOR_GREEN, -1) == OK;
    return true;
}

void terminal_close(void)
{
    endwin();
    taken.owner = 0;
    delscreen(taken.screen);
    g_queue_clear(&taken.unread_keys);
    if (taken.standard_error >= 0) {
        dup2(taken.standard_error, STDERR_FILENO);
        close(taken.standard_error);
    }
}

int terminal_width(void)
{
    return COLS;
}

int terminal_height(void)
{
    return LINES;
}

static int translate(wint_t code)
{
    static const int pairs[][2] = {
        {KEY_UP, PRESSED_UP},         {KEY_DOWN, PRESSED_DOWN},
        {KEY_LEFT, PRESSED_LEFT},     {KEY_RIGHT, PRESSED_RIGHT},
        {KEY_PPAGE, PRESSED_PAGE_UP}, {KEY_NPAGE, PRESSED_PAGE_DOWN},
        {KEY_HOME, PRESSED_HOME},     {KEY_END, PRESSED_END},
        {KEY_BTAB, PRESSED_BACK_TAB}, {KEY_F(1), PRESSED_F1},
        {KEY_ENTER, PRESSED_ENTER},   {KEY_BACKSPACE, PRESSED_BACKSPACE},
    };
    for (size_t at = 0; at < G_N_ELEMENTS(pairs); at++)
        if ((wint_t)pairs[at][0] == code)
            return pairs[at][1];
    return PRESSED_NOTHING;
}

void terminal_unread_key(int key)
{
    g_queue_push_head(&taken.unread_keys, GINT_TO_POINTER(key));
}

int terminal_read_key(int fd, int timeout_ms)
{
    if (!g_queue_is_empty(&taken.unread_keys))
        return GPOINTER_TO_INT(g_queue_pop_head(&taken.unread_keys));
    wint_t code = 0;
    int status = wget_wch(stdscr, &code);
    if (status == ERR) {
        struct pollfd watched[] = {{STDIN_FILENO, POLLIN, 0}, {fd, POLLIN, 0}};
        poll(watched, G_N_ELEMENTS(watched), timeout_ms);
        if (watched[0].revents & ~POLLIN)
            return TERMINAL_HUNG_UP;
        status = wget_wch(stdscr, &code);
    }
    if (status != OK)
        return status == KEY_CODE_YES ? translate(code) : PRESSED_NOTHING;
    if (code == CONTROL('L'))
        clearok(curscr, true);
    return code == '\b' ? PRESSED_BACKSPACE : (int)code;
}

void terminal_erase(void)
{
    werase(stdscr);
}

void terminal_show(int cursor_x)
{
    curs_set(cursor_x >= 0);
    wmove(stdscr, LINES - 1, CLAMP(cursor_x, 0, COLS - 1));
    wrefresh(stdscr);
}

static void take_ink(unsigned ink)
{
    attr_t look = (ink & INK_BOLD ? A_BOLD : 0) | (ink & INK_FAINT ? A_DIM : 0) |
                  (ink & INK_REVERSE ? A_REVERSE : 0) | (ink & INK_UNDERLINE ? A_UNDERLINE : 0);
    int pair = ink & INK_RED ? PAIR_RED : ink & INK_GREEN ? PAIR_GREEN : 0;
    wattr_set(stdscr, look, (short)(taken.has_colour ? pair : 0), NULL);
}

void terminal_put(int y, int x, int width, unsigned ink, const char *text)
{
    int end = MIN(x + width, COLS);
    take_ink(ink);
    for (int at = MAX(x, 0); at < end; at++)
        mvwaddch(stdscr, y, at, ' ');
    for (; *text; text = g_utf8_next_char(text)) {
        wchar_t character = (wchar_t)g_utf8_get_char(text);
        int span = wcwidth(character);
        /* The locale may have no way to write it. */
        if (span < 0) {
            character = L'?';
            span = 1;
        }
        if (x + span > end)
            break;
        if (x >= !span)
            mvwaddnwstr(stdscr, y, x, &character, 1);
        x += span;
    }
}

void terminal_print_and_wait(const GPtrArray *lines)
{
    endwin();
    for (guint at = 0; at < lines->len; at++)
        puts(lines->pdata[at]);
    fputs("(Any key returns.)", stdout);
    fflush(stdout);
    reset_prog_mode();
    poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, -1);
    reset_shell_mode();
    fputs("\r                  \r", stdout);
    fflush(stdout);
    wrefresh(stdscr);
    terminal_read_key(-1, 0);
}
