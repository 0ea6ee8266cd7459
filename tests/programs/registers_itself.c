/* A plugin for hangs.c. Its constructor calls the program while dlopen holds the loader's lock. */
void register_plugin(void);

__attribute__((constructor)) static void loaded(void)
{
    register_plugin();
    __asm__ volatile("");
}
