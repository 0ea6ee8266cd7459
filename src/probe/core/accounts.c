#include "probe/core/accounts.h"

MW_PER_IMAGE bool mw_has_phases;
MW_PER_IMAGE struct mw_table mw_accounts;

void mw_account_change(uint32_t id, int64_t bytes)
{
    for (; id; id = mw_account_at(id)->parent) {
        struct mw_ledger_account *account = mw_account_at(id);
        /* Only the sums matter, and they do not depend on any order. */
        const int64_t held = __atomic_add_fetch(&account->bytes, bytes, __ATOMIC_RELAXED);
        for (int64_t peak = mw_peek(account->peak_bytes);
             held > peak && !mw_compare_swap(account->peak_bytes, peak, held);)
            peak = mw_peek(account->peak_bytes);
    }
}
