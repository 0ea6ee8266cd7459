/* Drops a list without freeing it. */
#include <stdlib.h>

struct node {
    struct node *next;
    char name[56];
};

static struct node *push(struct node *list)
{
    struct node *node = calloc(1, sizeof *node);
    node->next = list;
    return node;
}

int main(void)
{
    struct node *list = NULL;
    for (int i = 0; i < 1000; i++)
        list = push(list);
    return !list;
}
