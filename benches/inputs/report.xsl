<!-- Makes up orders, parses them from text, and groups and sorts them into a report. -->
<xsl:stylesheet version="3.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform">
  <xsl:output indent="yes"/>
  <xsl:template name="main">
    <xsl:variable name="orders">
      <orders>
        <xsl:for-each select="1 to 60000">
          <order customer="c{. * 613 mod 2003}" cents="{. * 137 mod 10000}">
            <xsl:value-of select="format-integer(. mod 5000, 'w')"/>
          </order>
        </xsl:for-each>
      </orders>
    </xsl:variable>
    <report>
      <xsl:for-each-group select="parse-xml(serialize($orders))//order" group-by="@customer">
        <xsl:sort select="sum(current-group()/@cents)" order="descending"/>
        <customer name="{upper-case(current-grouping-key())}" mean="{format-number(avg(current-group()/@cents), '0.0')}">
          <xsl:apply-templates select="current-group()[matches(., '^t.*(one|six)$')]"/>
        </customer>
      </xsl:for-each-group>
    </report>
  </xsl:template>
  <xsl:template match="order">
    <note><xsl:value-of select="sort(distinct-values(tokenize(., '[ -]')))" separator=", "/></note>
  </xsl:template>
</xsl:stylesheet>
