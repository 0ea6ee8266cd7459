/* Threads in words. */
#pragma once

#include "verdict/rules.h"

enum { MW_MOST_NAMED = 6 };

/* "thread 12", with its process if that is not the one being diagnosed. */
void mw_add_thread(struct mw_buffer *out, const struct mw_diagnosis *diagnosis,
                   const struct mw_thread *thread);

/* What it waits for: "the lock journal", "input on pipe:[7]". */
void mw_add_object(struct mw_buffer *out, const struct mw_diagnosis *diagnosis,
                   const struct mw_thread *thread);

/* "waits for ...", or "is running". */
void mw_add_doing(struct mw_buffer *out, const struct mw_diagnosis *diagnosis,
                  const struct mw_thread *thread, bool is_one);

/* ", which thread 12 holds", or what is known instead. Nothing unless it waits for a lock. */
void mw_add_holder(struct mw_buffer *out, const struct mw_diagnosis *diagnosis,
                   const struct mw_thread *thread);

struct mw_whereabouts {
    const struct mw_component *library;
    mw_frame_id place;  /* the interpreter's frames are passed over */
    mw_frame_id origin; /* the user's line further out, where that says more */
};

struct mw_whereabouts mw_whereabouts_of(const struct mw_blame *blame,
                                        const struct mw_thread *thread);

/* " in libcuda", or the user's own lines. */
void mw_add_whereabouts(struct mw_buffer *out, struct mw_diagnosis *diagnosis,
                        const struct mw_thread *thread);

/* Puts the text of those lines under the last finding. */
void mw_quote_lines(struct mw_diagnosis *diagnosis, const struct mw_thread *thread);
