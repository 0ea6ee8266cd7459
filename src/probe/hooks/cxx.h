#pragma once

/* Decides how operator new and delete are served. Part of mw_real_resolve. */
void mw_cxx_resolve(void);
