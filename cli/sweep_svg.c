/* Two bar charts over one axis: time above, GFLOP/s below. */
#include "output.h"
#include "sweep.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { WIDTH = 820, HEIGHT = 600, LEFT = 76, RIGHT = 24, TOP = 100, PANEL = 190, GAP = 62 };
enum { MOST_LABELS = 17 };

#define BAR_COLOUR "#4878a8"
#define CLIFF_COLOUR "#d1495b"
#define FAINT_COLOUR "#5c6570"

static void write_escaped(FILE *file, const char *text) {
    while (*text) {
        size_t length = printable_length(text);
        if (!length)
            fputc('?', file);
        else if (strchr("<>&\"'", *text))
            fprintf(file, "&#%d;", *text);
        else
            fwrite(text, 1, length, file);
        text += length ? length : 1;
    }
}

static void write_label(FILE *file, double x, double y, const char *style, const char *text) {
    fprintf(file, "<text x=\"%.1f\" y=\"%.1f\" %s>", x, y, style);
    write_escaped(file, text);
    fputs("</text>\n", file);
}

static double height_of(const sweep_step *step, bool rate) {
    return step->result.status ? 0 : rate ? step->result.gflops : step->result.ms;
}

/* 1, 2 or 5 times a power of ten, for at most five intervals. */
static double tick_interval(double largest) {
    double power = pow(10, floor(log10(largest / 5)));
    double needed = largest / 5 / power;
    return power * (needed <= 1 ? 1 : needed <= 2 ? 2 : needed <= 5 ? 5 : 10);
}

/* Returns the value at the top. */
static double write_grid(FILE *file, double largest, int bottom) {
    double interval = tick_interval(largest);
    int ticks = (int)ceil(largest / interval);
    for (int tick = 0; tick <= ticks; tick++) {
        double y = bottom - (double)PANEL * tick / ticks;
        char label[32];
        snprintf(label, sizeof label, "%g", tick * interval);
        fprintf(file, "<line x1=\"%d\" x2=\"%d\" y1=\"%.1f\" y2=\"%.1f\" stroke=\"#dde1e6\"/>\n",
                LEFT, WIDTH - RIGHT, y, y);
        write_label(file, LEFT - 8, y + 4, "text-anchor=\"end\" fill=\"" FAINT_COLOUR "\"", label);
    }
    return ticks * interval;
}

static void write_panel(const sweep *series, FILE *file, bool rate) {
    int bottom = TOP + PANEL + (rate ? GAP + PANEL : 0);
    double largest = 1e-9, slot = (double)(WIDTH - LEFT - RIGHT) / (double)series->count;
    for (size_t i = 0; i < series->count; i++)
        largest = fmax(largest, height_of(&series->steps[i], rate));
    write_label(file, LEFT, bottom - PANEL - 12, "font-weight=\"bold\"",
                rate ? "Speed (GFLOP/s)" : "Time (ms)");
    double top = write_grid(file, largest, bottom);
    for (size_t i = 0; i < series->count; i++) {
        const sweep_step *step = &series->steps[i];
        double height = PANEL * height_of(step, rate) / top,
               middle = LEFT + slot * ((double)i + 0.5);
        fprintf(file,
                "<rect x=\"%.2f\" y=\"%.2f\" width=\"%.2f\" height=\"%.2f\" fill=\"%s\"><title>",
                middle - 0.38 * slot, bottom - height, 0.76 * slot, height,
                *step->cliff ? CLIFF_COLOUR : BAR_COLOUR);
        char text[CLF_CONV_TEXT_SIZE + 256];
        snprintf(text, sizeof text, "%s: %s on %s%s%s", step->problem,
                 show_ms(step->result.ms).text, step->result.solver,
                 *step->cliff ? "; cliff: " : "", step->cliff);
        write_escaped(file, text);
        fputs("</title></rect>\n", file);
        if ((*step->cliff || step->result.status) && !rate)
            write_label(file, middle, bottom - height - 4,
                        "text-anchor=\"middle\" font-size=\"10\" fill=\"" CLIFF_COLOUR "\"",
                        step->result.status ? "failed" : "cliff");
        snprintf(text, sizeof text, "%" PRId64, step->value);
        if (i % ((series->count + MOST_LABELS - 1) / MOST_LABELS) == 0)
            write_label(file, middle, bottom + 17, "text-anchor=\"middle\"", text);
    }
}

void sweep_write_svg(const sweep *series, FILE *file) {
    fprintf(file,
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" "
            "viewBox=\"0 0 %d %d\" font-family=\"sans-serif\" font-size=\"12\" fill=\"#1f2328\">\n"
            "<rect width=\"%d\" height=\"%d\" fill=\"white\"/>\n",
            WIDTH, HEIGHT, WIDTH, HEIGHT, WIDTH, HEIGHT);
    char title[CLF_CONV_TEXT_SIZE + 64];
    snprintf(title, sizeof title, "%s, by %s", series->problem, series->dimension);
    write_label(file, LEFT, 32, "font-size=\"16\" font-weight=\"bold\"", title);
    write_label(file, LEFT, 52, "fill=\"" FAINT_COLOUR "\"", series->device);
    write_panel(series, file, false);
    write_panel(series, file, true);
    write_label(file, (LEFT + WIDTH - RIGHT) / 2.0, HEIGHT - 18, "text-anchor=\"middle\"",
                series->dimension);
    fputs("</svg>\n", file);
}
