/* Debian 13's libelf.a calls these, and no library there has them. Each is a call of <search.h> on a tree whose
 * first member is its root. They take no lock, since only one thread uses libelf. A libelf that has its own wins. */
#define _GNU_SOURCE
#include <search.h>
#include <stddef.h>

#define FALLBACK __attribute__((weak))

typedef int (*comparison)(const void *, const void *);

FALLBACK void eu_search_tree_init(void **root)
{
	*root = NULL;
}

FALLBACK void eu_search_tree_fini(void **root, void (*free_node)(void *))
{
	tdestroy(*root, free_node);
}

FALLBACK void *eu_tsearch(const void *key, void **root, comparison compare)
{
	return tsearch(key, root, compare);
}

FALLBACK void *eu_tdelete(const void *key, void **root, comparison compare)
{
	return tdelete(key, root, compare);
}
