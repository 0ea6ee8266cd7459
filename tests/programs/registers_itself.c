/* A plugin for hangs.c. */
void register_plugin(void);

__attribute__((constructor)) static void loaded(void)
{
    register_plugin();
    __asm__ volatile("");
}
