#include "python/layout.h"

/* clang-format off */
static const struct mw_python_layout layouts[] = {
    /*         thread          frame              code                          str */
    { 8, 16, {176, 24, -1}, {24, 32, 104},    {104, 112, 40, 120},           {48, 72}},
    { 9, 16, {176, 24, -1}, {24, 32, 104},    {104, 112, 40, 120},           {48, 72}},
    {10, 16, {176, 24, -1}, {24, 32, 96},     {104, 112, 40, 120},           {48, 72}},
    {11, 24, {152, 56, 8},  {48, 32, 56, 69}, {112, 120, 72, 136, 184, 168}, {48, 72}},
    {12, 24, {136, 56, 0},  {8, 0, 56, 70},   {112, 120, 68, 136, 192, 176}, {40, 56}},
    {13, 0,  {152, 72, -1}, {8, 0, 56, 70},   {112, 120, 68, 136, 200, 184}, {40, 56}},
    {14, 0,  {152, 72, -1}, {8, 0, 56, 74},   {112, 120, 68, 136, 208, 192}, {40, 56}},
};
/* clang-format on */

const struct mw_python_layout *mw_python_layout(unsigned minor)
{
    return minor >= MW_PYTHON_OLDEST && minor <= MW_PYTHON_NEWEST
               ? &layouts[minor - MW_PYTHON_OLDEST]
               : NULL;
}
